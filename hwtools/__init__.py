"""Running notebooks and reporting on them: what the `hwlib` command does.

`run`, `sweep`, `update` and `init` are the commands. They read notebooks with `sources`, hand
jobs to `pool`, and write `report`s into a `folder`. The pool's workers `execute` a job and make
its `page`. Only those two import Jupyter, which takes seconds.
"""
