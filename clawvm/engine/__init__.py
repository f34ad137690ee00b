"""Operations: the only layer that joins the store to the pure code."""
