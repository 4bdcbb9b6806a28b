"""Items of OpenAI's Responses API as entries, and back."""
