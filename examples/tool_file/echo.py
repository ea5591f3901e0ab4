from typing import Any


def execute(args: dict[str, Any]) -> str:
    return " ".join([args["message"]] * int(args.get("times", 1)))
