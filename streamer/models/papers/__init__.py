"""The CC-ELM and the LS-SVM as they were published, for one recording or as members."""
