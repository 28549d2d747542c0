"""Debian's Quantum ESPRESSO, CP2K and NWChem are saved early, killed late and restarted. Each must
end with the results and the data files of an uninterrupted run. `make test-simulations` runs it."""

import re
import shutil
import time
import unittest
from pathlib import Path

from launching import run
from saving import LUCID, SavingTest, kill, name_of, tree

ESPRESSO = """
&control calculation='md', prefix='si', outdir='scratch', nstep=24, dt=20, disk_io='high',
  pseudo_dir='/usr/share/espresso/pseudo' /
&system ibrav=1, celldm(1)=10.18, nat=8, ntyp=1, ecutwfc=10, nosym=.true. /
&electrons conv_thr=1e-8 /
&ions pot_extrapolation='second-order', wfc_extrapolation='second-order' /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si -0.123 -0.123 -0.123
Si 0.377 0.377 -0.123
Si 0.377 -0.123 0.377
Si -0.123 0.377 0.377
Si 0.123 0.123 0.123
Si 0.623 0.623 0.123
Si 0.623 0.123 0.623
Si 0.123 0.623 0.623
K_POINTS automatic
1 1 2 0 0 0
"""

CP2K = """
&GLOBAL
  PROJECT water
  RUN_TYPE MD
&END
&FORCE_EVAL
  &DFT
    BASIS_SET_FILE_NAME /usr/share/cp2k/GTH_BASIS_SETS
    POTENTIAL_FILE_NAME /usr/share/cp2k/GTH_POTENTIALS
    &MGRID
      CUTOFF 100
    &END
    &XC
      &XC_FUNCTIONAL PADE
      &END
    &END
  &END
  &SUBSYS
    &CELL
      ABC 5 5 5
    &END
    &COORD
      O 0 0 -0.07
      H 0 -0.76 0.52
      H 0 0.76 0.56
    &END
    &KIND H
      BASIS_SET DZVP-GTH
      POTENTIAL GTH-PADE-q1
    &END
    &KIND O
      BASIS_SET DZVP-GTH
      POTENTIAL GTH-PADE-q6
    &END
  &END
&END
&MOTION
  &MD
    STEPS 16
    TIMESTEP 0.5
    TEMPERATURE 300
  &END
  &PRINT
    &VELOCITIES
    &END
    &RESTART
      &EACH
        MD 2
      &END
    &END
  &END
&END
"""

NWCHEM = """
start water
geometry noautosym
  O 0 0 -0.07
  H 0 -0.86 0.52
  H 0.1 0.76 0.66
end
basis
  * library 6-31g*
end
dft
  xc b3lyp
end
qmd
  nstep_nucl 16
  dt_nucl 10
  targ_temp 300
  rand_seed 7
  print_xyz 1
end
task dft optimize
task dft qmd
"""


class Simulations(SavingTest):
    size = 2

    def begin(self, command, text):
        self.folder = self.top / "run"  # both runs have the same paths
        self.folder.mkdir()
        (self.folder / "input").write_text(text)
        self.output = self.top / "output"
        self.output.write_text("")
        return self.launch("-n", self.size, "-x", "OMP_NUM_THREADS=1", *command,
                           stdout=self.enterContext(open(self.output, "a")))

    def results(self, pattern):
        return re.findall(pattern, self.output.read_text())

    def conclude(self, job, pattern, volatile):
        """Files are compared without the words that hold a date or a duration."""
        self.assertEqual(job.wait(600), 0, job.stderr.read())
        for name, words in volatile.items():
            for path in self.folder.glob(name):
                path.write_bytes(re.sub(words, b"", path.read_bytes()))
        files = tree(self.folder)
        shutil.rmtree(self.folder)
        return self.results(pattern), files

    def compare(self, command, text, pattern, volatile):
        self.top = self.folder
        expected, files = self.conclude(self.begin(command, text), pattern, volatile)
        self.assertGreater(len(expected), 10)
        job = self.begin(command, text)
        self.wait_until(lambda: len(self.results(pattern)) >= len(expected) // 5)
        self.save(job.pid)
        self.wait_until(lambda: len(self.results(pattern)) >= len(expected) * 3 // 4)
        kill(next(pid for pid in self.processes() if name_of(pid) == Path(command[0]).name))
        job.wait(60)
        self.output.write_text("")
        job = self.popen(LUCID, "restart", "--timeout", 600, self.saved,
                         stdout=self.enterContext(open(self.output, "a")))
        found, restarted_files = self.conclude(job, pattern, volatile)
        self.assertGreater(len(found), len(expected) // 2)
        self.assertEqual(found, expected[-len(found):])
        self.maxDiff = None
        self.assertEqual(restarted_files, files)

    def test_quantum_espresso(self):
        self.compare(["pw.x", "-in", "input"], ESPRESSO, r"!.*total energy.*",
                     {"**/*.xml": rb"(?s)<timing_info>.*|<created .*?</created>"})

    def test_cp2k(self):
        self.compare(["cp2k.popt", "-i", "input"], CP2K, r"ENERGY\| Total.*",
                     {"*.ener": rb"(?m)\s+\S+$", "*.restart*": rb"(?m)^ *(#|AVECPU).*$"})

    def test_nwchem(self):
        self.size = 1
        self.compare(["nwchem", "input"], NWCHEM, r"Total DFT energy.*",
                     {"*.db": rb"(?s).*", "*.movecs": rb"\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}"})

    def test_nwchem_on_two_ranks(self):
        """Its ranks balance the work dynamically, so no two runs agree in their last digits."""
        self.compare(["nwchem", "input"], NWCHEM, r"Total DFT energy.*\.\d{6}",
                     {"*.xyz": rb"(?<=\.\d{3})\d+", "*.[!x]*": rb"(?s).*"})

    def test_each_checkpoint_of_cp2k_restarts(self):
        """It opens, renames and closes files all the time."""
        self.top = self.folder
        job = self.begin(["cp2k.popt", "-i", "input"], CP2K)
        for _ in range(40):
            time.sleep(0.15)
            if run(LUCID, "checkpoint", "--stop", "--dir", self.saved, job.pid).returncode:
                break
            self.assertEqual(job.wait(60), 75, job.stderr.read())
            job = self.popen(LUCID, "restart", "--timeout", 600, self.saved,
                             stdout=self.enterContext(open(self.output, "a")))
        self.assertEqual(job.wait(600), 0, job.stderr.read())
        self.assertGreater(self.numbers()[-1], 10)
        self.assertEqual((self.folder / "water-pos-1.xyz").read_text().count("time ="), 17)


if __name__ == "__main__":
    unittest.main()
