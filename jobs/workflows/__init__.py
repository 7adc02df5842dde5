"""Workflows: steps with dependencies, each run as a subagent.

plan         what a workflow asks for, and why one is refused
permissions  what a step may do
briefing     the words that a step, and then the caller, are given
folders      the turns that writing steps take at a folder
conductor    runs the steps
api          starts and follows a workflow for the tool and for `jobs run`
"""
