"""The CC-ELM and the LS-SVM as they were published."""
