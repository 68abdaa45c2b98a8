"""Tables in and out.

`reading` opens a file, and `finding` locates its table with `top` and `bottom`. `numbers` and
`times` read the columns, `series` and `regression` hand them to a command, and `writing` saves.
"""
