"""Makes an environment with only what an installed wheel requires, as links to this one's packages.

    python .ci/link_environment.py WHEEL_FOLDER NEW_FOLDER [EXTRA ...]

A real install would fetch torch again.
"""

import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

wheel, folder, *extras = sys.argv[1:]
venv.create(folder, symlinks=True)
packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
(own,) = metadata.distributions(path=[wheel])
needed, seen = [(own, extra) for extra in ("", *extras)], set()
for package, extra in needed:
    if (package.name, extra) in seen:
        continue
    seen.add((package.name, extra))
    for each in map(Requirement, package.requires or ()):
        if not each.marker or each.marker.evaluate({"extra": extra}):
            found = own if each.name == own.name else metadata.distribution(each.name)
            needed += [(found, name) for name in ("", *each.extras)]
    if package is not own:
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (packages / name).is_symlink():
                (packages / name).symlink_to(package.locate_file(name))
