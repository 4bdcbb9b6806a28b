// The extension as a user meets it, in one editor. Each step builds on those before it.

import "./steps/start.js";
import "./steps/sessions.js";
import "./steps/search.js";
import "./steps/transcripts.js";
import "./steps/switch.js";
import "./steps/resume.js";
import "./steps/api.js";
import "./steps/reload.js";
