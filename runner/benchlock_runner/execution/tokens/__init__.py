"""For engines that take token ids: encoding, fitting and planning. No torch here."""
