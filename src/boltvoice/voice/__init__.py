"""Spoken conversations: who has the floor, and how soon the reply sounds."""
