import { FabricError } from '#errors';
import { SettingError } from './settings.ts';

/** Runs a parser that the API also uses, and reports its error as an error in the environment variable `name`. */
export function parseSetting<T>(name: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof FabricError)) throw error;
    throw new SettingError(`${name} is invalid. ${error.message} ${error.hint ?? ''}`.trimEnd());
  }
}
