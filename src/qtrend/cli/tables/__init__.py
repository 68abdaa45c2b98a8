"""Tables in and out: `reading` and `finding`, then `numbers` and `times`, then `writing`."""
