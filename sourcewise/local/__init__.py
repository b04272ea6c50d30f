"""The embedded model: fetching and converting its weights, and running them on OpenVINO or llama.cpp.

Models run in the engine's process, which a user's commands share:

- `client` calls that process, which `launching` starts and stops. It is found by `address`, and speaks `protocol`.
- `daemon` is the process. `loaded` holds its models: each is a `pipeline` of OpenVINO or a `server` of llama.cpp.
"""
