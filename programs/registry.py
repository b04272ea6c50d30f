"""Programs by name."""

from sourcewise.programs.auto import Auto
from sourcewise.programs.base import Program
from sourcewise.programs.direct import Direct
from sourcewise.programs.mixed import Mixed
from sourcewise.programs.pearl import Pearl
from sourcewise.programs.readagent import ReadAgent
from sourcewise.programs.retrieve import Retrieve
from sourcewise.programs.structgpt import StructGPT

PROGRAMS: dict[str, type[Program]] = {
    program.name: program for program in (Auto, Direct, Retrieve, Pearl, ReadAgent, StructGPT, Mixed)
}
