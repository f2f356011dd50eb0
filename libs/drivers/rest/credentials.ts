import { isHeaderValue } from '#connector';
import { FabricError } from '#errors';
import type { RestAuth } from './options.ts';

export interface Login {
  readonly username?: string;
  readonly password?: string;
}

/**
 * Returns the header with a source's credentials, and the secret in it. Without `auth`, a user name implies Basic, and
 * a password alone Bearer.
 */
export function buildCredentialHeader(
  auth: RestAuth | undefined,
  login: Login,
): { name: string; value: string; secret: string } | undefined {
  const type = auth?.type ?? (login.username ? 'basic' : login.password ? 'bearer' : undefined);
  switch (type) {
    case undefined:
    case 'oauth2':
      return undefined;
    case 'basic': {
      const username = requireAuthField(auth?.username ?? login.username, 'username', 'the source\'s "username"');
      const secret = auth?.password ?? login.password ?? '';
      return {
        name: 'authorization',
        value: `Basic ${Buffer.from(`${username}:${secret}`).toString('base64')}`,
        secret: secret || username,
      };
    }
    case 'bearer': {
      const secret = getHeaderSecret(auth?.token, 'token', login);
      return { name: 'authorization', value: `Bearer ${secret}`, secret };
    }
    case 'header': {
      const secret = getHeaderSecret(auth?.value, 'value', login);
      return { name: requireAuthField(auth?.name, 'name').toLowerCase(), value: secret, secret };
    }
  }
}

function getHeaderSecret(explicitSecret: string | undefined, field: string, { password }: Login): string {
  const secret = requireAuthField(explicitSecret ?? password, field, 'the source\'s "password"');
  if (isHeaderValue(secret)) return secret;
  throw new FabricError('INVALID_FIELD', 'A password that is sent in a header must be one line of Latin-1 text.', {
    pointer: '/password',
  });
}

export function requireAuthField(value: string | undefined, field: string, alternative?: string): string {
  if (value) return value;
  throw new FabricError(
    'INVALID_FIELD',
    `This kind of "auth" needs "${field}"${alternative ? `, or ${alternative}` : ''}.`,
    {
      pointer: `/options/auth/${field}`,
    },
  );
}
