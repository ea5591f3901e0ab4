"""The stringify stage: from any value to text and pictures for the model."""
