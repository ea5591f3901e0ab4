"""The parse stage: from what the model sent to typed input, or to a message that it can act on."""
