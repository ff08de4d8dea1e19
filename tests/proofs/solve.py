"""Runs an SMT-LIB file through Bitwuzla, whose wheel has no program of its own."""

import sys

import bitwuzla

options = bitwuzla.Options()
options.set(bitwuzla.Option.TIME_LIMIT_PER, 120_000)
bitwuzla.Parser(bitwuzla.TermManager(), options).parse(sys.argv[1])
