"""The former place of `informative_paths`."""

from sourcewise.programs.structgpt.navigators.guided import informative_paths

telling_paths = informative_paths
