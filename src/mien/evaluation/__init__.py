"""Models meet labelled data, without torch: scores, reports, checks and few-shot adaptation."""
