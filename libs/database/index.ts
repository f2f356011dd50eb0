export { copyDatabase } from './copy-database.ts';
export { KeyRotation } from './key-rotation/key-rotation.ts';
export { checkSecretKeys } from './key-rotation/keys-in-use.ts';
