"""Programs by name."""

from sourcewise.programs.auto import Auto
from sourcewise.programs.base import Program
from sourcewise.programs.baselines.direct import Direct
from sourcewise.programs.baselines.retrieve import Retrieve
from sourcewise.programs.extract import Extract
from sourcewise.programs.mixed.program import Mixed
from sourcewise.programs.pearl.program import Pearl
from sourcewise.programs.readagent import ReadAgent
from sourcewise.programs.structgpt import StructGPT

PROGRAMS: dict[str, type[Program]] = {
    program.name: program for program in (Auto, Direct, Retrieve, Pearl, ReadAgent, StructGPT, Mixed, Extract)
}
