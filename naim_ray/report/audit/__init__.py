"""The pages, charts and sentences of audits."""
