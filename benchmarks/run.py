"""Print the benchmark tables as Markdown. A peer or a data set that is absent is skipped."""

import argparse

import accuracy
import speed

SECTIONS = {
    section.__name__: section
    for section in (
        *(
            speed.simulated,
            speed.recorded,
            speed.variants,
            speed.joint,
            speed.shapes,
            speed.command,
        ),
        *(accuracy.scenarios, accuracy.correlated, accuracy.unseen),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--largest", type=int, default=10**6, help="the largest n to run")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)!r}")
    for name in arguments.sections or SECTIONS:
        print(f"\n## {name}")
        SECTIONS[name](arguments.largest)
