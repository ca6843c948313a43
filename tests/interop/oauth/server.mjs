// Gives JWTs for the audience "orders", and prints a line for each. run.sh explains the arguments.
import Provider from 'oidc-provider';

const [port, secret, seconds] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{
    client_id: 'proxy',
    client_secret: secret,
    grant_types: ['client_credentials'],
    redirect_uris: [],
    response_types: [],
  }],
  ttl: { ClientCredentials: Number(seconds) },
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: () => ({ scope: 'orders', accessTokenFormat: 'jwt', audience: 'orders' }),
    },
  },
});
provider.on('grant.success', () => console.log('granted'));
provider.listen(Number(port), '127.0.0.1');
