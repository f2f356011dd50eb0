import 'reflect-metadata';
import { getErrorMessage } from '#errors';
import { SettingError, Settings } from '#runtime';
import { runServer } from './serve.ts';

try {
  await runServer(new Settings(process.env));
} catch (error) {
  console.error(`Kiwi Fabric cannot start. ${getErrorMessage(error)}`);
  process.exit(error instanceof SettingError ? 2 : 1);
}
