"""Drives Studio's real installer, from an unpacked `unsloth` wheel, for the tests."""

import importlib
import inspect
import json
import sys
import urllib.request
from pathlib import Path
from typing import Any


def pick(installer: Any, question: dict[str, Any]) -> str | None:
    known = inspect.signature(installer.resolve_release_asset).parameters
    host = {name: value for name, value in question["host"].items() if name in known}
    name: str | None = installer.resolve_release_asset(question["names"], **host)
    return name


def install(installer: Any, release_url: str, folder: str) -> Path:
    def fetch_release(*_arguments: object, **_keywords: object) -> Any:
        with urllib.request.urlopen(release_url) as reply:
            return json.load(reply)

    # GitHub's address is written into the real one.
    installer._fetch_release = fetch_release
    return Path(installer.install(install_dir=Path(folder)))


def main() -> None:
    wheel, action, *arguments = sys.argv[1:]
    sys.path.insert(0, str(Path(wheel, "studio")))
    installer = importlib.import_module("install_sd_cpp_prebuilt")
    if action == "pick":
        questions = json.loads(Path(arguments[0]).read_text())
        print(json.dumps([pick(installer, question) for question in questions]))
    else:
        print(install(installer, *arguments))


if __name__ == "__main__":
    main()
