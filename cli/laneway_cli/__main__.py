from laneway_cli.main import main

main()
