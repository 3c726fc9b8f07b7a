"""The platforms that Laneway speaks, one package each, and the contract that they share."""
