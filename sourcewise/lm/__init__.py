"""Everything between a program's stages and a model.

Programs use the files at this level: `stage` and `module` to be built from, `fields` and `grammars` to shape a reply,
and `providers` to choose a model or ask about one. Below them, a call passes these folders in turn:

    formatting/   the prompt, the grammar or schema, and the check of the reply
    calls/        the one door to any model, then the cache, the limits and retries
    backends/     each place where a model runs, and what can be found out about it
    http/         the clients and their transport
"""
