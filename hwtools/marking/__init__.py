"""Marking a learner's answers with the checks of the installed workbook.

questions   what the solved notebooks ask, give and check
attempt     running a learner's cell
marker      checking it, out of the learner's reach
live        the `%%answer` magic, which practice notebooks import
sitting     marking a whole file from outside its kernel, for `hwlib run` and nbgrader
"""
