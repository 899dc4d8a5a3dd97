"""The tutorial's section on Concrete prints what it shows."""

from manual import follow, section


def test_the_audit_and_the_repair(tmp_path):
    follow(section("docs/tutorial.md", "Concrete"), tmp_path)
