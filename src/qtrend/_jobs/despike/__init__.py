"""Repair of only the bad samples: `suspects` proposes them, and `kriging` judges and fills them."""
