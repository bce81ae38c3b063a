"""What the engines that load a Hugging Face checkpoint have in common. No torch here."""
