"""The embedded model: fetching and converting its weights, and running them on OpenVINO or llama.cpp."""
