import { type ApplyRequest, type ApplyResult, KiwiFabricError } from '#client';
import { locatePointer, parseResourceDocuments, resolveVariables } from '#client/resources';
import { api } from '../shell/session.ts';

/** Distinct from the CLI's default set, so that `kiwi fabric apply --prune` does not delete what the console applied. */
const SET_NAME = 'console';
const ORIGIN = 'Documents';

/** Applies the YAML or JSON documents in `text`. An error in a document names its line. */
export async function applyText(text: string, { dryRun }: { dryRun: boolean }): Promise<ApplyResult> {
  const documents = parseResourceDocuments(text, ORIGIN);
  if (documents.length === 0) throw new Error('The text contains no documents.');
  const resources = documents.map((document) =>
    resolveVariables(document, {}, (message) => {
      throw new Error(`${message} The console has no variables, so write the value itself.`);
    }),
  ) as unknown as ApplyRequest['resources'];
  try {
    return await api.applyResources({ resources, dryRun, set: SET_NAME });
  } catch (error) {
    if (!(error instanceof KiwiFabricError) || error.errors.length === 0) throw error;
    const errors = error.errors.map((issue) => ({
      ...issue,
      pointer: locatePointer(issue.pointer, documents) ?? issue.pointer,
    }));
    const { pointer, detail, hint } = errors[0]!;
    throw new KiwiFabricError({ code: error.code, detail: `${pointer}: ${detail}`, hint, errors });
  }
}

/** Returns the text of `files` as one stream of YAML documents. Rejects a file that is not UTF-8. */
export async function readDocumentFiles(files: readonly File[]): Promise<string> {
  const texts = await Promise.all(
    files.map(async (file) => {
      const bytes = await file.arrayBuffer();
      try {
        return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
      } catch {
        throw new Error(`${file.name} is not UTF-8 text.`);
      }
    }),
  );
  // A line break is added only if it is missing, because a block scalar with `|+` would include it.
  return texts.map((text) => (text.endsWith('\n') ? text : `${text}\n`)).join('---\n');
}
