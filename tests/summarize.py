"""Prints why tests were skipped, then one line of totals, from ctest's JUnit files."""

import re
import sys
from collections import Counter
from xml.etree import ElementTree

SKIP_MESSAGE = re.compile(r": Skipped\n(.*?)\n+\[  SKIPPED \]", re.DOTALL)


def main(paths: list[str]) -> None:
    passed = failed = 0
    skips: Counter[str] = Counter()
    for path in paths:
        for case in ElementTree.parse(path).iter("testcase"):
            if case.get("status") == "run":
                passed += 1
            elif message := SKIP_MESSAGE.search(case.findtext("system-out", "")):
                skips[message[1]] += 1
            else:
                failed += 1
    for reason, count in skips.most_common():
        print(f"{count} skipped: {reason}")
    print(f"{passed} passed, {failed} failed, {skips.total()} skipped")


if __name__ == "__main__":
    main(sys.argv[1:])
