#!/usr/bin/env python3
"""Measures the memory that `sd-xtask publish` takes for a 1.9 GiB asset. Needs Linux.

publish.py target/debug/sd-xtask
"""

import argparse
import hashlib
import json
import os
import resource
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

BLOCK = 1 << 20
BLOCKS = 1946


class GitHub(BaseHTTPRequestHandler):
    """One repository that never fails. It keeps an upload's hash and not its bytes."""

    assets: list[dict[str, object]] = []
    is_draft = True

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if path.endswith("/releases"):
            self.reply(200, [])
        elif path.endswith("/releases/1"):
            self.reply(200, self.release())
        elif path.endswith("/assets"):
            self.reply(200, self.assets)
        else:
            self.reply(404, {"message": "Not Found"})

    def do_POST(self) -> None:
        size, sha256 = self.read_body()
        names = parse_qs(urlsplit(self.path).query).get("name")
        if names is None:
            return self.reply(201, self.release())
        asset = {"id": size, "name": names[0], "size": size, "digest": f"sha256:{sha256}"}
        asset |= {"state": "uploaded", "browser_download_url": ""}
        self.assets.append(asset)
        self.reply(201, asset)

    def do_PATCH(self) -> None:
        self.read_body()
        GitHub.is_draft = False
        self.reply(200, self.release())

    def release(self) -> dict[str, object]:
        upload_url = f"http://{self.headers['Host']}/uploads"
        return {"id": 1, "tag_name": "bench", "draft": self.is_draft, "upload_url": upload_url}

    def read_body(self) -> tuple[int, str]:
        size, digest = int(self.headers["Content-Length"]), hashlib.sha256()
        for start in range(0, size, BLOCK):
            digest.update(self.rfile.read(min(BLOCK, size - start)))
        return size, digest.hexdigest()

    def reply(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        """Requests are not worth a line each."""


def write_dist(folder: Path) -> None:
    block, digest = os.urandom(BLOCK), hashlib.sha256()
    with (folder / "large.zip").open("wb") as file:
        for _ in range(BLOCKS):
            file.write(block)
            digest.update(block)
    asset = {"name": "large.zip", "size": BLOCKS * BLOCK, "sha256": digest.hexdigest()}
    manifest = {"schema": 1, "tag": "bench", "assets": [asset]}
    (folder / "sd-prebuilt-manifest.json").write_text(json.dumps(manifest))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtask", type=Path, help="the sd-xtask program")
    xtask = parser.parse_args().xtask.resolve()
    server = ThreadingHTTPServer(("127.0.0.1", 0), GitHub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    variables = {"GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}", "GITHUB_TOKEN": "none"}
    with tempfile.TemporaryDirectory() as dist:
        write_dist(Path(dist))
        command = [str(xtask), "publish", dist, "--quiet", "--skip-gate", "--repo", "bench/bench"]
        subprocess.run(command, env=variables, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    print(f"{BLOCKS * BLOCK / 2**30:.1f} GiB published in {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
