"""The models' answers, their cards and their reasons."""
