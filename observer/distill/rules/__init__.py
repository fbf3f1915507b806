"""The distiller that needs no model. It states what the events prove, and quotes only what was written to explain.

`follow` writes what happens into the trail, by way of `attempts` and `explanations`; `findings`, `traps` and
`statements` word the observations. The same events always give the same observations, and the arguments are left as
they were.
"""
