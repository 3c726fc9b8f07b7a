"""The commented config that `laneway init` writes."""

import json
import os
from importlib.resources import files

from laneway.config.environment import DEFAULT_MODELS, channels_from_environment, model_from_environment
from laneway.plugins import Plugins


def starter() -> str:
    """What the environment has credentials for is turned on, so that `laneway up` goes on as it did without a file."""
    plugins, present = Plugins.load(), channels_from_environment()
    channels = []
    for name in plugins.channel_ids:
        env = plugins.channel(name).env
        keys = [f'{key}: "${{{var}}}"' for key, var in env.items() if name not in present or os.environ.get(var)]
        channels.append(f"{'' if name in present else '// '}{name}: {{ {', '.join(keys)} }},")
    model = f'// model: "anthropic/{DEFAULT_MODELS["anthropic"]}",'
    text = files(__package__).joinpath("starter.json5").read_text("utf-8")
    if found := model_from_environment():
        model = f"model: {json.dumps(found['agents']['defaults']['model'])},"
    return text.replace("//model", model).replace("//channels", "\n    ".join(channels))
