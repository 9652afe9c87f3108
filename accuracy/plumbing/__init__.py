"""Plumbing to put between a retry and its request.

Each kind is a function that returns the source of `outer`, which calls `inner` exactly once and passes on
its result or its error. So kinds can be stacked in any order, and the program sends what it sent before.
"""
