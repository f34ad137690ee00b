"""The programs that the deployment tests run, from the environment that `make .tools` creates."""

from tests.support.paths import ROOT


def program(name):
    path = ROOT / ".tools" / "bin" / name
    if not path.is_file():
        raise FileNotFoundError(f"{name} is not in {path.parent}: run `make .tools`")
    return str(path)
