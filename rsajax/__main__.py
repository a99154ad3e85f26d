import sys
from argparse import ArgumentParser
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    if sys.argv[1:2] == ["doctor"] and not find_spec("click"):  # as in a bare copy of the source
        from rsajax.doctor._run import run_doctor

        parser = ArgumentParser("rsajax doctor")
        parser.add_argument("--out", type=Path, metavar="DIR")
        sys.exit(run_doctor(parser.parse_args(sys.argv[2:]).out))
    from rsajax.cli._main import main

    main(prog_name="rsajax")
