/* Preloaded to play OpenSSL's FIPS provider, which has no MD5. */
#include <dlfcn.h>
#include <openssl/evp.h>
#include <string.h>

int
EVP_DigestInit_ex(EVP_MD_CTX *context, const EVP_MD *type, ENGINE *engine)
{
    int (*real)(EVP_MD_CTX *, const EVP_MD *, ENGINE *);
    void *symbol = dlsym(RTLD_NEXT, "EVP_DigestInit_ex");

    memcpy((void *)&real, (void *)&symbol, sizeof real);
    return type == EVP_md5() ? 0 : real(context, type, engine);
}
