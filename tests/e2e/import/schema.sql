-- The columns of OpenClaw's two databases that an import reads.
CREATE TABLE IF NOT EXISTS session_nodes (session_key PRIMARY KEY, current_session_id, entry_json);
CREATE TABLE IF NOT EXISTS session_windows (session_id PRIMARY KEY, session_key, updated_at);
CREATE TABLE IF NOT EXISTS transcript_events (session_id, seq, event_json, event_zstd, PRIMARY KEY (session_id, seq));
CREATE TABLE IF NOT EXISTS session_transcript_active_events (session_id, active_position, event_seq);
CREATE TABLE IF NOT EXISTS session_transcript_index_state (session_id, indexed_seq, needs_rebuild);
CREATE TABLE IF NOT EXISTS session_transcript_archives (session_id, session_key, reason, archive_blob, archive_name, created_at);
CREATE TABLE IF NOT EXISTS session_transcript_cold_archives (session_id, storage, archive_name, archive_blob);

CREATE TABLE IF NOT EXISTS cron_jobs (job_id PRIMARY KEY, job_json);
CREATE TABLE IF NOT EXISTS cron_job_scratch (job_id, content);
CREATE TABLE IF NOT EXISTS channel_pairing_allow_entries (channel_key, account_id, entry);
CREATE TABLE IF NOT EXISTS config_machine_state (state_key, value_json);
CREATE TABLE IF NOT EXISTS exec_approvals_config (raw_json);
CREATE TABLE IF NOT EXISTS secret_store_entries (scope_kind, name, value, deleted_at_ms);
