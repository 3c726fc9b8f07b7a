-- Shares a wait that the platform asked of typing or a preview. a: {bucket, ms}
-- include pacing
cool_down(a.bucket, a.ms)
