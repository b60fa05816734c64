"""Topic: who was studied and who was left out."""
