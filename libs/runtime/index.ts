export { Batcher } from './batcher.ts';
export { DatabaseAddress, isDiskFull, isOutage, LOCK_CLASS } from './database.ts';
export { KeyedMutex } from './keyed-mutex.ts';
export { complainer, createLog, Log } from './log.ts';
export { parseSetting } from './parse-setting.ts';
export { type Duty, repeat } from './repeat.ts';
export { retentionOf } from './retention.ts';
export { SecretBox } from './secret-box.ts';
export { SettingError, Settings } from './settings.ts';
