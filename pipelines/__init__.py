"""One short recipe per command. `python -m pipelines.<name>` and `voicedask <name>` are the same."""
