"""`init` unpacks the devel wheel's tar. A link to another wheel's file becomes a hard link."""

import sys
import tarfile
from importlib import metadata
from pathlib import Path

assert sys.argv[1:] == ["init"]
# Like AMD's script, this needs Python 3.10 and the wheel's own metadata.
[name] = metadata.packages_distributions()["rocm_sdk_devel"]
site = Path(str(metadata.distribution(name).locate_file("")))
archive = site / "rocm_sdk_devel" / "_devel.tar"
with tarfile.open(archive) as tar:
    for member in tar:
        path = site / member.name
        path.parent.mkdir(parents=True, exist_ok=True)
        target = path.parent / member.linkname
        if member.issym() and target.is_file():
            path.hardlink_to(target)
        elif member.issym():
            path.symlink_to(member.linkname)
        else:
            tar.extract(member, site)
archive.unlink()
