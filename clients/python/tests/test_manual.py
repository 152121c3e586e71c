import re
import subprocess
import sys
import unittest

from support import CLIENTS, Site


class Manual(unittest.TestCase):
    def test_the_example_prints_what_the_page_shows_and_passes_once_approved(self):
        site, page = Site(shipped_policy=True), (CLIENTS.parent / "docs/clients.md").read_text()

        def fences(language):
            return "".join(re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL))

        def run(*command):
            return subprocess.run(command, cwd=site.home, check=True, stdout=subprocess.PIPE, text=True).stdout

        run("sh", "-ec", fences("sh"))
        printed = run(sys.executable, "-c", fences("python"))
        self.assertRegex(printed, "^" + re.escape(fences("text")).replace("…", ".*") + "$")
        run("writ", "approvals", "approve", "--dir", ".writ", printed.split()[-1])
        self.assertEqual(run(sys.executable, "-c", fences("python")), "refunded 20 on A-1\nrefunded 250 on A-2\n")
