"""Many tools: finding one by name, and answering a call, a batch or a model's turn."""
