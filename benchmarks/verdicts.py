"""Verdicts on 10,000 random queries against brute force: `python -m benchmarks.verdicts`."""

from collections import Counter

from tests.verification.random_claims import mixed


def main() -> int:
    verdicts, covered = Counter[tuple[str, str]](), Counter[bool]()
    for claim, result in mixed(range(200)):
        verdicts[claim.verdict, result.verdict] += 1
        if result.network is not None and not result.exhaustive:
            covered[result.network.low <= claim.truth <= result.network.high] += 1
    for (truth, verdict), count in sorted(verdicts.items()):
        print(f"truly {truth}, answered {verdict}: {count:,}")
    wrong = sum(n for (truth, verdict), n in verdicts.items() if verdict not in (truth, "unknown"))
    print(f"{wrong} wrong; {covered[True]:,} of {covered.total():,} intervals hold the true value")
    return int(wrong > 0)


if __name__ == "__main__":
    raise SystemExit(main())
