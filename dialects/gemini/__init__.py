"""Gemini's generateContent: `request` reads, edits and writes its requests, and `reply` its replies.

It may import the neutral forms, the base classes and `stream.sse`, but never another dialect's folder.
"""
