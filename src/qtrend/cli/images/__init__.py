"""Image files.

A format's module has `NAME` and `read`, and if it is written `can_hold` and `writer` (without
metadata). `files` opens them, `channels` arranges their axes, and `process` runs a command's job.
"""
